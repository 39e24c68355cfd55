"""A fitted model: saving it, loading it, and binding it to facts."""

import inspect
import os
from collections.abc import Callable
from dataclasses import replace
from functools import update_wrapper
from pathlib import Path
from typing import Any, Concatenate, Unpack

from ..engines import Predictor
from ..errors import InputError
from ..evaluation import VERDICTS, Figure, flat
from ..explain import figures_html
from ..io import ReadOptions, Source, expecting, read_facts, with_attributes
from ..models import read_model, write_model
from ..options import option
from ..progress import counted, log
from ..store import Facts
from ._reasoner import Reasoner
from ._runtime import Options, runtime
from ._shipped import shipped


def _taking_facts[**Arguments, Result](
    verb: Callable[Concatenate[Reasoner, Arguments], Result],
) -> Callable[Concatenate["Model", Source, Arguments], Result]:
    """A reasoner's verb as a method of the model, with the facts as its first argument."""

    def method(self: "Model", facts: Source, *arguments: Any, **keywords: Any) -> Result:
        options: dict[str, Any] = {
            name: keywords[name] for name in Options.__annotations__ if name in keywords
        }
        keywords.pop("attributes", None)
        return verb(self._bound_to(facts, options), *arguments, **keywords)

    parameters = [*inspect.signature(method).parameters.values()][:2]
    parameters += [*inspect.signature(verb).parameters.values()][1:]
    method.__signature__ = inspect.signature(verb).replace(parameters=parameters)  # type: ignore[attr-defined]
    return update_wrapper(method, verb, ("__name__", "__doc__"))


class Model:
    """What `factfill.fit` learned. It holds no facts: `bind` it to some, or pass them to a verb.

    `facts` is a `Facts`, or anything that `factfill.read` takes. The verbs are those of `Reasoner`.
    """

    def __init__(self, predictor: Predictor, summary: dict[str, Any]) -> None:
        self.predictor, self.summary = predictor, summary  # `summary` says how training went
        self.targets, self.schema, self.parts = predictor.targets, predictor.schema, predictor.parts
        self._last: tuple[Reasoner, str] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the facts that it was last used on."""
        return Model, (self.predictor, self.summary)

    def __repr__(self) -> str:
        parts = " + ".join(self.parts)
        relations = counted(len(self.targets), "relation") if self.targets else "any relation"
        return f"<Model: {parts}, predicts {relations}>"

    def _repr_html_(self) -> str:
        figures = {"parts": " + ".join(self.parts), "relations": len(self.targets)}
        summary, name = self.summary, f"validation {self.summary['metric']}"
        if measured := summary.get("validation"):
            figures |= flat({name: Figure(*(measured[each] for each in Figure._fields))})
        if "verdict" in summary:
            figures["verdict"] = summary["verdict"]
        return figures_html("Model", figures)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        write_model(Path(path), self.predictor, self.summary)

    def bind(self, facts: Source, **options: Unpack[Options]) -> Reasoner:
        """A reasoner over these facts, for many calls. It builds its indexes as they are needed."""
        facts = self._read(facts, options.pop("attributes", None), options.get("reading"))
        if (verdict := self.summary.get("verdict", "learned")) != "learned":
            log.warning(f"When this model was fitted: {VERDICTS[verdict]}")
        with runtime(options.get("threads"), options.get("quiet", False)):
            return Reasoner.of(self.predictor, self.summary, facts, options)

    predict = _taking_facts(Reasoner.predict)
    score = _taking_facts(Reasoner.score)
    infer = _taking_facts(Reasoner.infer)
    infer_batches = _taking_facts(Reasoner.infer_batches)
    explain = _taking_facts(Reasoner.explain)
    rules = _taking_facts(Reasoner.rules)
    evaluate = _taking_facts(Reasoner.evaluate)
    density = _taking_facts(Reasoner.density)

    def reading(self, options: ReadOptions | None) -> ReadOptions:
        """These options, knowing that a row with one of the model's relations is no header."""
        types = {name: about["type"] for name, about in self.summary.get("attributes", {}).items()}
        return replace(expecting(options, self.schema.ids), usual_types=types)

    def _read(self, facts: Source, attributes: Source, options: ReadOptions | None) -> Facts:
        reading = self.reading(options)
        return with_attributes(read_facts(facts, reading), attributes, reading)

    def _bound_to(self, source: Source, options: dict[str, Any]) -> Reasoner:
        """The last reasoner is kept, so that calls with the same `Facts` share its caches."""
        facts = self._read(source, options.pop("attributes", None), options.get("reading"))
        device, last = options.get("device", "auto"), self._last  # another thread may replace it
        if last is None or last[0].facts is not facts or last[1] != device:
            self._last = last = self.bind(facts, **options).with_defaults(), device
        return last[0]


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file. Nothing in it is executed."""
    return Model(*read_model(Path(path)))


def pretrained(*, missing_share: float | None = None) -> Model:
    """The model that needs no training. It answers on any facts, and checks itself on them.

    `missing_share` is the share of all true facts that they are taken to lack; by default 0.1.
    """
    check_missing_share(missing_share)
    predictor, summary = shipped()
    share = missing_share or predictor.missing_share
    return Model(predictor.assuming(share), summary | {"missing_share": share})


def check_missing_share(share: float | None) -> None:
    if share is not None and not 0 < share < 1:
        raise InputError(
            f"{option('missing_share')} is {share}; it must lie between 0 and 1, such as 0.1."
        )
