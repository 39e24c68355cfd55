"""The settings of the anchored network."""

from dataclasses import dataclass

from ...settings import Settings, setting


@dataclass(frozen=True)
class AnchoredSize(Settings):
    depth: int = setting(4, "Layers.", 1, 16)
    width: int = setting(32, "Numbers in each hidden state.", 8, 128)


@dataclass(frozen=True)
class AnchoredShape(AnchoredSize):
    """With the budget of each layer for one query. A network for labels has no such limit."""

    rows: int = setting(64, "Entities that a layer extends for one query.", 1, 4096)
    links: int = setting(1024, "Messages that a layer sends for one query.", 2, 65536)
