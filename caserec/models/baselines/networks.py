"""The network that each `Architecture.network` names."""

from caserec.config.learning import NetworkName
from caserec.models.baselines.bert4rec import Bert4Rec
from caserec.models.baselines.core import Core
from caserec.models.baselines.fearec import FeaRec
from caserec.models.baselines.gru4rec import Gru4Rec
from caserec.models.baselines.sqn import Sqn
from caserec.models.network import Network

NETWORKS: dict[NetworkName, type[Network]] = {
    "transformer": Network,
    "gru4rec": Gru4Rec,
    "bert4rec": Bert4Rec,
    "core": Core,
    "fearec": FeaRec,
    "sqn": Sqn,
}
