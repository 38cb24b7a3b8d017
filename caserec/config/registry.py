"""The `[registry]` settings: where runs and models go."""

from dataclasses import dataclass

from caserec.errors import require


@dataclass(frozen=True)
class RegistrySettings:
    experiment: str = "caserec"
    model: str = "caserec"

    def __post_init__(self) -> None:
        require(self.experiment.strip(), "experiment cannot be empty")
        require(self.model.strip(), "model cannot be empty")
        require(not set(self.model) & set("/:@"), "model cannot hold '/', ':' or '@', which model URIs use")
