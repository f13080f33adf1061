from .core.errors import InputError as InputError
from .core.errors import SolverError as SolverError
from .core.errors import TransferRiskError as TransferRiskError
from .transport.pixels import input_risk as input_risk
