"""The kinds of model. To add one, write its backend and give it a line in KINDS."""

from dataclasses import dataclass, replace

from countlens.models import logged


@dataclass(frozen=True)
class ModelKind:
    """What planning knows of a model without loading it."""

    name: str  # `kind` in a catalog entry
    library: str
    backend: str  # Its class, as MODULE:CLASS below countlens.models. A logged model has none.
    writes: bool = False  # Gives text for an image and a question
    scores: bool = False  # Gives the log-probabilities of continuations
    white_box: bool = False  # Shows its decoder's states and its head, and can be changed
    matches: bool = False  # Matches an image with captions, and shows its encoder's states
    served: bool = False  # Answers on a server
    logged: bool = False  # Is never run: another tool's log holds its answers
    has_counter: bool = False  # Answers plain counting questions with a counter
    limitation: str = ""  # Why it is no white box
    environment: str = "models"  # Its file under envs/
    relative_cost: float = 1  # For each image and weight, beside a generative model

    @property
    def is_local(self) -> bool:
        """Whether its weights are loaded here."""
        return not (self.served or self.logged)

    @property
    def has_states(self) -> bool:
        return (self.white_box or self.matches) and not self.has_counter

    def with_counter(self) -> "ModelKind":
        limitation = "its counts come from the counter, and its states are those of its base model"
        return replace(self, has_counter=True, white_box=False, scores=False, limitation=limitation)


def _dual_encoder(library: str, backend: str) -> ModelKind:
    limitation = "a dual encoder writes no text"
    return ModelKind("dual-encoder", library, backend, matches=True, limitation=limitation, relative_cost=0.25)


KINDS = (
    ModelKind("generative", "transformers", "local.generative:WhiteBox", writes=True, scores=True, white_box=True),
    ModelKind(
        "generative",
        "molmo",
        "local.molmo:Molmo",
        writes=True,
        scores=True,
        limitation="its backend records no states",
        environment="molmo",
    ),
    _dual_encoder("transformers", "local.dual:TransformersEncoder"),
    _dual_encoder("open_clip", "local.dual:OpenClipEncoder"),
    ModelKind(
        "served",
        "transformers",
        "served:ServedModel",
        writes=True,
        served=True,
        limitation="a server gives text, and no states",
    ),
    ModelKind("logged", "transformers", "", logged=True, limitation=logged.LIMITATION),
)


def find_kind(name: str, library: str) -> ModelKind:
    """Raises KeyError if no kind has both."""
    return {(kind.name, kind.library): kind for kind in KINDS}[name, library]
