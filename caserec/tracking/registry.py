"""Versions of a registered model, and the alias of the live one."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlflow
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from caserec.tracking.store import store_lock

CHAMPION = "champion"
STORED_PATH = "artifacts/stored"  # within a logged model
REPLACED_TAG = "replaced"  # the version that was champion before this one
REJECTED_TAG = "rejected"  # set by a rollback
WEIGHTS_TAG = "weights"  # a digest


@dataclass(frozen=True)
class Registry:
    client: MlflowClient
    name: str

    def uri(self, version: str) -> str:
        return f"models:/{self.name}/{version}"

    def champion(self) -> str | None:
        try:
            version = self.client.get_registered_model(self.name).aliases.get(CHAMPION)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return None if version is None else str(version)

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
        return Path(mlflow.artifacts.download_artifacts(self.stored_uri(version), dst_path=str(folder)))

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
            if judged_against:
                self.tag(version, **{REPLACED_TAG: judged_against})
            self.client.set_registered_model_alias(self.name, CHAMPION, version)
        return True
