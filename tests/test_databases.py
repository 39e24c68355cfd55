"""Reading databases, and `fill` and `check`."""

import csv
import glob
import hashlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlalchemy
from support import command

import factfill
from factfill.api._table_columns import TableColumns
from factfill.cells import Column, filler_for
from factfill.datasets import shop
from factfill.io import ReadOptions
from factfill.io.databases import read_database

QUIET = {"quiet": True, "threads": 1}
PASSWORD = "s3cr3t-w0rd"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def postgres():
    """The URL of a server of our own, which listens only on a socket in its folder."""
    programs = sorted(glob.glob("/usr/lib/postgresql/*/bin"))  # noqa: PTH207
    if not (
        initdb := shutil.which("initdb", path=os.pathsep.join([*programs, os.environ["PATH"]]))
    ):
        pytest.skip("PostgreSQL is not installed")
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, **user)

        def run(program, *arguments):
            path = Path(initdb).with_name(program)
            subprocess.run(
                [path, "-D", "data", *arguments],
                check=True,
                cwd=folder,
                stdout=subprocess.DEVNULL,
                **user,
            )

        run(
            "initdb", "-U", "ann", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "-N"
        )
        run("pg_ctl", "-w", "-l", "log", "-o", f"-k {folder} -c listen_addresses=''", "start")
        try:
            yield f"postgresql://ann:{PASSWORD}@/postgres?host={folder}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def write_sql(url, tables):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    types = {pl.Int64: sqlalchemy.Integer, pl.Float64: sqlalchemy.Float, pl.Date: sqlalchemy.Date}
    with engine.begin() as connection:
        (metadata := sqlalchemy.MetaData()).reflect(connection)
        metadata.drop_all(connection)
        for name, frame in tables.items():
            columns = [
                sqlalchemy.Column(x, types.get(kind.base_type(), sqlalchemy.Text), key=f"c{i}")
                for i, (x, kind) in enumerate(frame.schema.items())
            ]
            (table := sqlalchemy.Table(name, sqlalchemy.MetaData(), *columns)).create(connection)
            rows = frame.sample(fraction=1, shuffle=True, seed=0).iter_rows()
            connection.execute(
                table.insert(), [{f"c{i}": x for i, x in enumerate(row)} for row in rows]
            )
    engine.dispose()
    return url


def write_folder(tables, **options):
    Path("tables").mkdir()
    for name, frame in tables.items():
        frame.write_csv(f"tables/{name}.csv", **options)
    return "tables"


def write_duckdb(tables):
    with closing(duckdb.connect("shop.duckdb")) as connection:
        for name, frame in tables.items():
            connection.register("given", frame)
            connection.execute('CREATE TABLE "{}" AS FROM given'.format(name.replace('"', '""')))
    return "shop.duckdb"


def write_workbook(tables):
    with pd.ExcelWriter("shop.xlsx") as book:
        for name, frame in tables.items():
            frame.to_pandas().to_excel(book, sheet_name=name, index=False)
    return "shop.xlsx"


def sqlite(script):
    with closing(sqlite3.connect("own.db")) as connection:
        connection.executescript(script)
    return "own.db"


def blanked(tables, name, column, mask):
    return tables | {name: tables[name].with_columns(pl.when(~pl.Series(mask)).then(column))}


SHOP = shop(500)
ODD = {
    'odd "t"; --': SHOP["orders"].rename(
        {"ship_city": "a.b, %s :c", "total": 'x"y', "order_id": "id"}
    ),
    **{name: SHOP[name] for name in ("customers", "products")},
}


@pytest.fixture(scope="module")
def expected():
    return factfill.fill(ODD, **QUIET)


@pytest.mark.parametrize(
    "write",
    [
        lambda tables: write_sql("sqlite:///shop.sqlite", tables),
        write_duckdb,
        lambda tables: write_folder(tables, null_value="NULL", separator=";", decimal_comma=True),
        write_workbook,
        lambda tables: {name: frame.to_pandas() for name, frame in tables.items()},
    ],
    ids=["sqlite", "duckdb", "csv", "workbook", "pandas"],
)
def test_every_source_gives_the_same_answers_with_odd_names(write, expected):
    assert {"a.b, %s :c", 'x"y'} <= set(expected["column"])
    assert factfill.fill(write(ODD), **QUIET).equals(expected)


def test_postgresql_gives_the_same_answers_and_its_password_is_never_shown(postgres, expected):
    assert factfill.fill(write_sql(postgres, ODD), **QUIET).equals(expected)
    runs = [
        command("inspect", postgres),
        command("fit", postgres, "-o", "m", "--steps", 2, "--inductive"),
        command("fill", postgres.replace("/postgres?", "/nothing?")),
        command("fill", postgres.replace("ann:", "bob:")),
        command("fill", postgres.replace("postgresql:", "nosuch:")),
        command("fill", postgres.replace(PASSWORD, f"a@{PASSWORD}")),
        command("evaluate", postgres, "--test", postgres),
    ]
    assert [run.status for run in runs] == [0, 0, 2, 2, 2, 2, 2]
    assert not any(PASSWORD in run.out + run.err for run in runs)
    assert PASSWORD.encode() not in Path("m").read_bytes()


def test_a_server_is_read_in_a_read_only_transaction(postgres, monkeypatch):
    write_sql(postgres, SHOP)
    drop = sqlalchemy.text("DELETE FROM orders")
    monkeypatch.setattr("factfill.io.databases._sql._select_all", lambda *_: drop)
    with pytest.raises(factfill.InputError, match="read-only transaction"):
        read_database(postgres)


def test_a_file_is_only_read():
    write_sql("sqlite:///shop.sqlite", SHOP)
    before = hashlib.sha256(Path("shop.sqlite").read_bytes()).digest()
    assert command("fill", "shop.sqlite", "--column", "ship_city").status == 0
    for source in ("shop.sqlite", "sqlite:///shop.sqlite"):
        assert "is an input" in command("fill", source, "-o", "shop.sqlite", "--format", "csv").err
    assert "no such file" in command("fill", "sqlite:///missing.db").err
    assert hashlib.sha256(Path("shop.sqlite").read_bytes()).digest() == before
    assert os.listdir() == ["shop.sqlite"]  # noqa: PTH208


def keys_of(source, **options):
    tables = read_database(source, ReadOptions(**options)).tables
    return {
        name: (x.key, {key.columns: key.parent for key in x.foreign}) for name, x in tables.items()
    }


def test_keys_are_inferred_from_names_and_values_and_can_be_overridden():
    ids = list(range(1, 9))
    tables = {
        "staff": pl.DataFrame({"id": ids, "reports_to": [None, *[1] * 7], "level": ids[::-1]}),
        "Countries": pl.DataFrame({"iso": list("abcdefgh"), "size": ids}),
        "offices": pl.DataFrame({"officeID": ids, "where": list("abcdeabc"), "staff_id": [99] * 8}),
        "works": pl.DataFrame({"staffId": [1, 1, 2], "officeID": [1, 2, 2]}),
    }
    assert keys_of(tables) == {
        "staff": (("id",), {("reports_to",): "staff"}),
        "Countries": (("iso",), {}),
        "offices": (("officeID",), {("where",): "Countries"}),
        "works": (("staffId", "officeID"), {("staffId",): "staff", ("officeID",): "offices"}),
    }
    given = keys_of(tables, keys=["staff.level=offices", "staff.reports_to=", "Countries.size"])
    assert given["staff"][1] == {("level",): "offices"} and given["Countries"][0] == ("size",)
    assert "refers to staff.id (inferred)" in command("inspect", write_folder(tables)).out
    with pytest.raises(factfill.InputError, match="blanks or repeats"):
        keys_of(tables, keys=["offices.where"])


def test_a_declared_composite_key_is_filled_as_one():
    rooms = [(floor, number) for floor in range(3) for number in range(2)]
    desks = [(i, *rooms[i % 6], f"'team{i % 6}'") for i in range(60)]
    path = sqlite(
        f"""CREATE TABLE room (floor, number, PRIMARY KEY (floor, number));
        CREATE TABLE desk (n PRIMARY KEY, a, b, team, FOREIGN KEY (a, b) REFERENCES ROOM);
        INSERT INTO room VALUES {", ".join(map(str, rooms))};
        INSERT INTO desk VALUES {", ".join("({}, {}, {}, {})".format(*x) for x in desks)},
            (100, NULL, NULL, 'team5'), (101, 7, 7, 'team2');"""
    )
    filled = factfill.fill(path, **QUIET)
    assert filled.select("key", "column", "value").rows() == [([100], "a", 2), ([100], "b", 1)]
    dangling = factfill.check(path, column="desk.a", **QUIET)
    assert dangling.select("key", "value", "suggestion", "probability").rows() == [
        ([101], 7, 1, 0),
        ([101], 7, 0, 0),
    ]


def test_other_commands_take_a_database_as_a_graph_and_folders_of_relations_as_before():
    facts = factfill.read(write_folder(SHOP))
    first = SHOP["orders"].row(0, named=True)
    assert ("orders.customer_id", "orders:1", f"customers:{first['customer_id']}") in set(facts)
    assert facts.attributes["products.price"].type == "number"
    run = command(
        "predict", "tables", "-q", "customers.country(customers:1, ?)", "--format", "jsonl"
    )
    assert run.records[0]["answers"][0]["entity"] == SHOP["customers"]["country"][0]
    Path("old").mkdir()
    Path("old/parent.csv").write_text("subject,object\nann,bob\n")
    Path("old/person.csv").write_text("id\nann\nbob\n")
    assert set(factfill.read("old")) == {
        ("parent", "ann", "bob"),
        ("person", "ann"),
        ("person", "bob"),
    }


def cells_of(text, name, **options):
    Path("t.csv").write_text(text)
    return read_database("t.csv", ReadOptions(**options)).tables["t"].columns[name].values.to_list()


def test_blanks_are_told_from_values():
    assert cells_of("id,c\n1,NULL\n2,x\n", "c") == [None, "x"]
    assert cells_of("id,c,n\n1,NA,NA\n2,red,3\n", "c") == [None, "red"]
    assert cells_of("id,c,n\n1,NA,\n2,DE,3\n", "c") == ["NA", "DE"]
    assert cells_of("id,c\n1,None\n2,nuts\n", "c") == ["None", "nuts"]
    for text in ("id,c\n1,NA\n2,DE\n", "id,c,n\n1,NA,NA\n2,DE,3\n"):
        with pytest.raises(
            factfill.InputError, match="line 2: 'NA' in 'c' could be a blank or a value"
        ):
            cells_of(text, "c")
        assert cells_of(text, "c", blanks=["c=NA"]) == [None, "DE"]
        assert cells_of(text, "c", blanks=["c="]) == ["NA", "DE"]
    path = sqlite("CREATE TABLE t (id, c); INSERT INTO t VALUES (1, 'NULL'), (2, NULL), (3, 'NA')")
    assert read_database(path).tables["t"].columns["c"].values.to_list() == ["NULL", None, "NA"]


def test_a_comma_in_unquoted_text_is_mended_only_if_the_row_shows_where():
    assert (
        cells_of("id,street,n\n1,High St,2\n2,Rua do Paço, 67,3\n3,x,4\n", "street")[1]
        == "Rua do Paço, 67"
    )
    with pytest.raises(factfill.InputError, match="line 3: the row has more cells"):
        cells_of("id,street,n\n1,High St,2\n2,Rua,67,3\n3,x,4\n", "street")


@pytest.mark.parametrize("column", ["orders.total", "orders.ship_city", "products.category"])
def test_blanks_get_their_true_values_with_a_reason(column):
    (name, cell), tables = column.split("."), shop(1500, seed=1)
    true = tables[name][cell]
    blank = (np.arange(len(true)) % 10 == 0) & true.is_not_null().to_numpy()
    found = factfill.fill(blanked(tables, name, cell, blank), column=column, **QUIET)
    found = found.filter(pl.Series(blank[found["key"].list.first() - 1]))
    assert (found["value"] == true.filter(blank)).mean() > 0.9
    reason = {
        "total": "orders.quantity times",
        "ship_city": "customers.city",
        "category": "products.",
    }
    assert found["why"].str.contains(reason[cell]).mean() > 0.9


def albums(seed):
    """An album has one genre, which nothing else shows."""
    rng = np.random.default_rng(seed)
    album = np.arange(600) // 10
    genre = rng.choice(["rock", "jazz", "folk"], 60)[album]
    tracks = pl.DataFrame({"track_id": rng.permutation(600), "album_id": album, "genre": genre})
    return {
        "albums": pl.DataFrame({"album_id": range(60), "year": rng.integers(1960, 2000, 60)}),
        "tracks": tracks,
    }


def test_hidden_cells_resemble_the_blanks(caplog):
    caplog.set_level("INFO", "factfill")
    scattered = factfill.fill(
        blanked(albums(0), "tracks", "genre", np.arange(600) % 11 == 0), **QUIET
    )
    assert (
        len(scattered) == 55
        and scattered["probability"].min() > 0.9
        and "right on 100.0%" in caplog.text
    )
    whole = factfill.fill(blanked(albums(0), "tracks", "genre", np.arange(600) < 80), **QUIET)
    assert (
        whole.is_empty()
        and "declined" in caplog.text
        and "in groups by tracks.album_id" in caplog.text
    )


def test_unique_values_are_not_guessed_from_the_hidden_cell_itself():
    table = pl.DataFrame(
        {
            "id": range(80),
            "phone": [f"+1 {i}-{i}" for i in range(80)],
            "fax": [f"+1 {i}-{i}" if i < 10 else None for i in range(80)],
        }
    )
    around = TableColumns(read_database({"t": table})).around
    assert filler_for(Column(around, "t.phone", np.empty(0, int))).quality.error > 0.8


def test_probabilities_come_true():
    rng = np.random.default_rng(0)
    group, sure = rng.integers(40, size=4000), rng.uniform(0.4, 1, 40)
    true = np.where(rng.random(4000) < sure[group], group % 3, rng.integers(3, size=4000))
    table = pl.DataFrame(
        {"id": range(4000), "g": [f"g{x}" for x in group], "c": [f"c{x}" for x in true]}
    )
    blank = rng.random(4000) < 0.3
    found = factfill.fill(blanked({"t": table}, "t", "c", blank), **QUIET)
    right = (found["value"] == table["c"].filter(blank)).to_numpy()
    assert factfill.evaluation.calibration_error(found["probability"].to_numpy(), right) < 0.05


def test_check_finds_planted_errors_and_lists_nothing_in_clean_data():
    tables, wrong = albums(1), [5, 111, 222, 333, 444, 555]
    assert factfill.check(tables, column="genre", **QUIET).is_empty()
    true, key = tables["tracks"]["genre"], tables["tracks"]["track_id"]
    other = true[wrong].replace({"rock": "jazz", "jazz": "folk", "folk": "rock"})
    tables["tracks"] = tables["tracks"].with_columns(true.clone().scatter(wrong, other))
    top = factfill.check(tables, column="genre", **QUIET)[:6]
    assert set(zip(top["key"].list.first(), top["value"], top["suggestion"], strict=True)) == set(
        zip(key[wrong], other, true[wrong], strict=True)
    )
    assert top["why"].str.contains("of the 9 other rows with tracks.album_id").any()


@pytest.mark.parametrize(("name", "other"), [("ship_city", "Graz"), ("total", 9999.0)])
def test_a_cell_is_judged_by_a_model_that_did_not_learn_from_it(name, other):
    def judged(orders):
        around = TableColumns(read_database(SHOP | {"orders": orders})).around
        filler = filler_for(Column(around, f"orders.{name}", np.empty(0, int)))
        known = filler.column.known[0].searchsorted([around.facts.entities.index_of("orders:8")])
        raw = filler._apply(
            filler._fitted(filler._fold[known[0]])[1], filler._rows.take(known), known
        )
        return raw.quantiles if name == "total" else np.sort(raw.chances[0, 1:], axis=0)

    orders = SHOP["orders"]
    assert orders[name][7] not in (None, other)
    assert judged(orders.with_columns(orders[name].clone().scatter(7, other))) == pytest.approx(
        judged(orders)
    )


def test_the_completed_table_keeps_its_cells_and_marks_the_filled_ones():
    tables = albums(0)
    notes = pl.Series("arguments", ["=1+1", "007", "a,b"] * 200)
    tables["tracks"] = tables["tracks"].with_columns(notes, notes.alias("=a,b"))
    blank = np.arange(600) % 11 == 0
    folder = write_folder(blanked(tables, "tracks", "genre", blank))
    assert command("fill", folder, "--completed", "-o", "done.csv").status == 0
    rows = list(csv.DictReader(Path("done.csv").read_text().splitlines()))
    assert [row["genre"] for row in rows] == tables["tracks"]["genre"].to_list()
    assert [row["genre_filled"] == "true" for row in rows] == blank.tolist()
    assert [row["arguments"] for row in rows[:3]] == ["'=1+1", "007", "a,b"]
    assert "'=a,b" in rows[0]


def test_json_lines_keep_each_type_and_mistakes_are_named():
    write_sql("sqlite:///shop.sqlite", SHOP)
    by_column = {
        x["column"]: x for x in command("fill", "shop.sqlite", "--format", "jsonl").records
    }
    assert {"table", "key", "column", "value", "low", "high", "why"} == by_column["total"].keys()
    assert isinstance(by_column["total"]["value"], float) and isinstance(
        by_column["total"]["key"][0], int
    )
    assert 0.5 < by_column["ship_city"]["probability"] <= 1
    for column, message in (
        ("orders.totl", "Did you mean 'orders.total'"),
        ("order_id", "identifies"),
    ):
        assert message in command("fill", "shop.sqlite", "--column", column).err
    assert "not finished" in command("check", "shop.sqlite", "--time", 1e-6).err


def test_suspicious_facts_get_a_suggestion_and_explain_speaks_against_them():
    rng = np.random.default_rng(0)
    team = rng.integers(20, size=400)
    rows = [(f"t{i}", "based_in", f"c{i % 7}") for i in range(20)]
    rows += [(f"p{i}", "works_in", f"t{x}") for i, x in enumerate(team)]
    rows += [(f"p{i}", "likes", f"hobby{rng.integers(150)}") for i in range(400)]
    rows += [(f"p{i}", "lives_in", f"c{(x % 7 + (i < 5)) % 7}") for i, x in enumerate(team)]
    reasoner = factfill.pretrained().bind(rows, **QUIET)
    top = reasoner.score(suspicious=True)[:12].filter(relation="lives_in")
    assert set(zip(top["head"], top["suggestion"], strict=True)) == {
        (f"p{i}", f"c{team[i] % 7}") for i in range(5)
    }
    (found,) = reasoner.explain(f"lives_in(p0, c{(team[0] + 1) % 7})")
    assert (found.basis, found.evidence) == ("rival", []) and found.rival[2] == f"c{team[0] % 7}"
    assert ("works_in", "p0", f"t{team[0]}") in found.against


def test_a_lone_table_is_filled_even_if_its_rows_share_nothing():
    table = pl.DataFrame({"id": range(50), "double": [2 * i if i % 9 else None for i in range(50)]})
    found = factfill.fill(table.with_columns(same=pl.when(pl.col("id") != 3).then(5)), **QUIET)
    assert found["value"].to_list() == [0, 18, 36, 54, 72, 90, 5] and "usual" in found["why"][-1]


@pytest.mark.parametrize("seed", range(12))
def test_any_small_table_is_filled_or_declined(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(13, 60))
    columns = {
        "class": pl.Series(rng.zipf(1.6, rows) % 30).cast(str) + "x",
        "amount": pl.Series(rng.lognormal(0, 3, rows).round(seed % 3) * (seed % 2 or -1)),
        "day": pl.Series(rng.integers(5 + 40 * seed, size=rows)).cast(pl.Date),
        "parent_id": pl.Series(rng.integers(rows, size=rows)),
    }
    blanks = {
        name: x.set(pl.Series(rng.random(rows) < seed / 40), None) for name, x in columns.items()
    }
    tables = {"t": pl.DataFrame({"id": range(rows), **blanks})}
    found = factfill.fill(tables, **QUIET)
    assert all(tables["t"][x][key[0]] is None for x, key in found.select("column", "key").rows())
    assert factfill.check(tables, **QUIET)["probability"].is_between(0, 0.9).all()
