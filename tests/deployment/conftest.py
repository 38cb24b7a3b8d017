import os
import sys
from dataclasses import dataclass

import pytest

from tests.deployment.servers import answers, free_port, running
from tests.flow.harness import clean_environment


@dataclass(frozen=True)
class Aws:
    """moto, with a bucket named `caserec`."""

    url: str

    @property
    def variables(self):
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "METAFLOW_DEFAULT_DATASTORE": "s3",
            "METAFLOW_DATASTORE_SYSROOT_S3": "s3://caserec/metaflow",
            "METAFLOW_S3_ENDPOINT_URL": self.url,
        }

    def client(self, service):
        import boto3

        return boto3.Session("dummy", "dummy", region_name="us-east-1").client(service, endpoint_url=self.url)

    def read(self, key):
        return self.client("s3").get_object(Bucket="caserec", Key=key)["Body"].read()

    def keys(self, prefix):
        pages = self.client("s3").get_paginator("list_objects_v2").paginate(Bucket="caserec", Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]


@pytest.fixture(scope="module")
def aws():
    port = free_port()
    aws = Aws(f"http://127.0.0.1:{port}")
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    environment = clean_environment(AWS_EC2_METADATA_DISABLED="true", MOTO_EC2_LOAD_DEFAULT_AMIS="false")
    with pytest.MonkeyPatch.context() as patch, running(command, lambda: answers(aws.url), env=environment):
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        aws.client("s3").create_bucket(Bucket="caserec")
        yield aws
