"""The `[inputs]` settings: which files a run reads. The flow's options override them."""

from dataclasses import dataclass

from caserec.errors import require


@dataclass(frozen=True)
class Inputs:
    logs: str | tuple[str, ...] = ()  # none: the demo world
    random_logs: str | tuple[str, ...] = ()
    items: str | None = None

    def __post_init__(self) -> None:
        require(self.logs or not (self.random_logs or self.items), "random logs and items need --logs too")
        for paths in (self.log_paths, self.random_log_paths):
            require(all(paths), "a path to logs is empty. Is a shell variable unset?")

    @property
    def log_paths(self) -> tuple[str, ...]:
        return (self.logs,) if isinstance(self.logs, str) else self.logs

    @property
    def random_log_paths(self) -> tuple[str, ...]:
        return (self.random_logs,) if isinstance(self.random_logs, str) else self.random_logs
