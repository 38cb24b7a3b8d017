import numpy as np
import pytest

from caserec.config.logs import LogSettings
from caserec.errors import CaserecError
from caserec.histories import Vocabulary
from caserec.imrl.user_features import user_features
from caserec.logs import read_users
from tests.support import KUAIRAND

USERS = Vocabulary(["007", "7", "a", "b", "c", "d", "unlisted"])
TEXT = "User ID;age;plan\n007;20;free\na;21;free\nb;20;free\n7;60;paid\nc;61;paid\nd;60;paid\nstranger;1;x\n"


def written(folder, text):
    (folder / "users.csv").write_text(text)
    return str(folder / "users.csv")


def test_like_users_get_like_features_and_the_unlisted_get_none(tmp_path):
    features = user_features(written(tmp_path, TEXT), LogSettings(), USERS)
    distance = np.linalg.norm(features - features[0], axis=1)
    assert distance[[2, 3]].max() < 0.2 * distance[[1, 4, 5]].min()
    assert not features[-1].any()


def test_a_column_of_items_is_a_feature_not_the_id(tmp_path):
    table = read_users(written(tmp_path, "item_id,user_id\nfavourite,007\n"), LogSettings())
    assert table.select(["user_id", "tags"]).to_pylist() == [
        {"user_id": "007", "tags": ["item_id=favourite"]}
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,age\nAda,36\n", "has no user column"),
        ("user_id,age\n", "has no users"),
        ("user_id,age\nx,36\n", "No user ID in .* is in the logs"),
        ("user_id,age\na,36\nb,36\n", "Nothing in .* tells users apart"),
        ("user_id\na\nb\n", "Nothing in .* tells users apart"),
    ],
)
def test_a_useless_file_is_named(text, message, tmp_path):
    with pytest.raises(CaserecError, match=message):
        user_features(written(tmp_path, text), LogSettings(), USERS)


@pytest.mark.slow
@pytest.mark.skipif(not KUAIRAND.exists(), reason="KuaiRand is not here")
def test_kuairands_users_can_be_read():
    users = Vocabulary([str(number) for number in range(1000)])
    features = user_features(str(KUAIRAND / "user_features_pure.csv.gz"), LogSettings(), users)
    assert features.shape == (1000, 8)
    assert len(np.unique(features, axis=0)) > 990
