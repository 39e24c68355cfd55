"""The pages, in headless Chromium. Set FACTFILL_SCREENSHOTS to a folder to keep pictures."""

import os
import shutil
from pathlib import Path

import pytest
from support import command, facts_of

import factfill
from factfill.datasets import family
from factfill.explain import _plots
from factfill.io import format_query

HOSTILE = "<script>document.title='run'</script>", '"); x(', "$x^{$ <img src=a> &amp;"
FLAGS = "quic", "background-networking", "component-update", "sync", "gpu"


@pytest.fixture(scope="module")
def visit():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[f"--disable-{x}" for x in FLAGS]
        )

        def visit(path):
            """The page, once it has loaded with no other request, error or active element."""
            page, events = (
                browser.new_context(
                    offline=True, viewport={"width": 1000, "height": 700}
                ).new_page(),
                [],
            )
            for event in ("request", "console", "pageerror"):
                page.on(event, lambda found: events.append(getattr(found, "url", found)))
            page.goto(url := Path(path).resolve().as_uri())
            assert events == [url] and page.title() != "run"
            assert page.locator("script, img, iframe, a").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 1000
            if folder := os.environ.get("FACTFILL_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{Path(path).stem}.png", full_page=True)
            return page

        yield visit
        browser.close()


def test_the_report(folder, visit):
    assert (
        command(
            "evaluate", "family.model", "facts.tsv", "--test", "test.tsv", "--report", "report.html"
        ).status
        == 0
    )
    page = visit("report.html")
    titles = [
        "Learning curve",
        "Reliability",
        "Results per relation",
        "Worst errors",
        "Their evidence",
    ]
    assert page.locator("h2").all_inner_texts() == titles
    assert (
        page.locator("svg").count() > 3
        and "grandparent" in page.locator("svg").nth(2).text_content()
    )


def test_the_report_of_a_rule_lists_its_errors(tmp_path, visit):
    tree = family(100)
    model = factfill.fit(tree.facts(), labels=tree.labels("grandparent"), steps=100, quiet=True)
    dropped, *labels = tree.labels("grandparent")
    model.evaluate(tree.facts(), facts_of(labels), report=tmp_path / "labels.html")
    assert (
        format_query(dropped[0], dropped[1:])
        in visit(tmp_path / "labels.html").locator("table").last.inner_text()
    )


def test_hostile_names_stay_text(model, strangers, tmp_path, visit):
    given, missing = strangers
    plain = next(
        found for found in model.explain(given, missing.only(["uncle"])) if len(found.chains) > 1
    )
    alias = dict(
        zip(
            dict.fromkeys(name for fact in plain.evidence for name in fact[1:]),
            HOSTILE,
            strict=False,
        )
    )
    given, claim = (
        facts_of([tuple(alias.get(x, x) for x in row) for row in rows])
        for rows in (given, [plain.claim])
    )
    found = model.explain(given, claim)
    found.save_page(tmp_path / "evidence.html")
    page = visit(tmp_path / "evidence.html")
    assert HOSTILE[1] in page.locator("svg").text_content()
    assert all(line in page.inner_text("body") for line in found[0].lines())

    rows = [(HOSTILE[i % 3], f"{HOSTILE[0]}{i % 17}", f"{HOSTILE[2]}{i % 13}") for i in range(150)]
    odd = factfill.fit(facts_of(rows[20:]), steps=5, quiet=True)
    result = odd.evaluate(facts_of(rows[20:]), facts_of(rows[:20]), report=tmp_path / "odd.html")
    assert HOSTILE[0] in visit(tmp_path / "odd.html").inner_text("body")
    (tmp_path / "notebook.html").write_text(
        "".join(shown._repr_html_() for shown in (odd, result, found)), "utf-8"
    )
    assert "calibration error" in visit(tmp_path / "notebook.html").inner_text("body")


def test_the_arrows_of_a_picture_point_from_head_to_tail():
    chain = [("father", "a", "b"), ("son", "c", "b")]
    axes = _plots.evidence_graph.__wrapped__(("uncle", "a", "c"), [chain], chain, [])
    name = {text.get_position(): text.get_text() for text in axes.texts[:3]}
    arrows = [(name[text.xyann], name[text.xy]) for text in axes.texts if not text.get_text()]
    assert arrows == [("a", "c"), ("a", "b"), ("c", "b")]
