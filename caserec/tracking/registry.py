"""Versions of a registered model, and the alias of the live one."""

import contextlib
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from caserec.errors import require
from caserec.serving.snapshot_names import SNAPSHOTS, is_snapshot
from caserec.tracking.store import store_lock

CHAMPION = "champion"
STORED_PATH = "artifacts/stored"  # within a logged model
REPLACED_TAG = "replaced"  # the version that was champion before this one
REJECTED_TAG = "rejected"  # when a rollback took the alias away from it
REFRESHED_TAG = "refreshed"  # when it last got a snapshot
EXPIRED_TAG = "expired"  # a rejected version whose files are gone
WEIGHTS_TAG = "weights"  # a digest
_SNAPSHOTS_PATH = f"{STORED_PATH}/{SNAPSHOTS}"


@dataclass(frozen=True)
class Registry:
    client: MlflowClient
    name: str

    def uri(self, version: str) -> str:
        return f"models:/{self.name}/{version}"

    def aliases(self) -> dict[str, str]:
        try:
            aliases = self.client.get_registered_model(self.name).aliases
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return {}
        return {alias: str(version) for alias, version in aliases.items()}

    def champion(self) -> str | None:
        return self.aliases().get(CHAMPION)

    def version(self, version: str) -> ModelVersion | None:
        try:
            return self.client.get_model_version(self.name, version)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def predecessor(self, version: str) -> str | None:
        """The champion before this one, passing over any that was rejected. None if it is gone."""
        passed, entry = {version}, self.version(version)
        while entry and (earlier := entry.tags.get(REPLACED_TAG)) and earlier not in passed:
            passed.add(earlier)
            entry = self.version(earlier)
            if entry and REJECTED_TAG not in entry.tags:
                return earlier
        return None

    def versions(self, **tags: str) -> list[ModelVersion]:
        """Newest first. The tags' values are ours; the name is the user's, so it stays out of the query."""
        query = " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        found, token = [], None
        while True:
            page = self.client.search_model_versions(
                query, order_by=["version_number DESC"], page_token=token
            )
            found += [version for version in page if version.name == self.name]
            if not (token := page.token):
                return found

    def stored_uri(self, version: str) -> str:
        return f"{self.client.get_model_version_download_uri(self.name, version)}/{STORED_PATH}"

    def card(self, version: str) -> dict[str, Any]:
        return json.loads(mlflow.artifacts.load_text(f"{self.stored_uri(version)}/card.json"))

    def download(self, version: str, folder: Path) -> Path:
        """Returns the stored model's folder."""
        try:
            return Path(mlflow.artifacts.download_artifacts(self.stored_uri(version), dst_path=str(folder)))
        except MlflowException:  # a refresh may have pruned a snapshot between the listing and the copy
            again = tempfile.mkdtemp(dir=folder)
            return Path(mlflow.artifacts.download_artifacts(self.stored_uri(version), dst_path=again))

    def snapshots(self, version: str) -> dict[str, int]:
        """Each snapshot's file name and size, oldest first."""
        listed = self._files(version).list_artifacts(_SNAPSHOTS_PATH)
        sizes = {PurePosixPath(file.path).name: file.file_size for file in listed}
        return {name: sizes[name] for name in sorted(sizes) if is_snapshot(name)}

    def attach_snapshot(self, version: str, file: Path) -> None:
        self._files(version).log_artifact(str(file), _SNAPSHOTS_PATH)

    def delete_snapshot(self, version: str, name: str) -> None:
        self._files(version).delete_artifacts(f"{_SNAPSHOTS_PATH}/{name}")

    def _files(self, version: str) -> ArtifactRepository:
        return get_artifact_repository(self.client.get_model_version_download_uri(self.name, version))

    def add(self, model_id: str, run_id: str, tags: dict[str, str]) -> str:
        try:
            self.client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        with store_lock():
            added = self.client.create_model_version(
                self.name, f"models:/{model_id}", run_id, tags, model_id=model_id
            )
        return str(added.version)

    def tag(self, version: str, **tags: str) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(self.name, version, key, value)

    def promote(self, version: str, judged_against: str | None) -> bool:
        """Move the alias, unless another run or a rollback has moved it since the comparison."""
        with store_lock():
            if self.champion() not in (judged_against, version):
                return False
            if REJECTED_TAG in self.client.get_model_version(self.name, version).tags:
                return False
            if judged_against:
                self.tag(version, **{REPLACED_TAG: judged_against})
            self.client.set_registered_model_alias(self.name, CHAMPION, version)
        return True

    def roll_back(self, rejected: str, restored: str, when: str) -> None:
        with store_lock():
            require(
                self.champion() == rejected,
                "The champion changed during the rollback, which did nothing. See `caserec status`.",
            )
            # The tag comes first: if this is cut short, the same command finishes the job.
            self.tag(rejected, **{REJECTED_TAG: when})
            self.client.set_registered_model_alias(self.name, CHAMPION, restored)

    def expire(self, entry: ModelVersion) -> None:
        """Delete a version's files, then its record, so that an interrupted expiry is found again."""
        version = str(entry.version)
        # A copy under another name shares the files.
        if len(self.client.search_model_versions(f"run_id = '{entry.run_id}'")) == 1:
            self._files(version).delete_artifacts()
            with contextlib.suppress(MlflowException):  # an interrupted expiry got this far
                self.client.delete_logged_model(entry.source.removeprefix("models:/"))
        if REJECTED_TAG in entry.tags:  # its tags are what keeps the same weights from coming back
            self.tag(version, **{EXPIRED_TAG: "true"})
        else:
            self.client.delete_model_version(self.name, version)
