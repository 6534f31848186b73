"""The parts of every run, in the order in which they prepare and start."""

from firsthand.recorder.agent_state import AgentState
from firsthand.recorder.alerts import Alerts
from firsthand.recorder.confinement import Confinement
from firsthand.recorder.control import Control
from firsthand.recorder.feedback import Explanations
from firsthand.recorder.files import Files
from firsthand.recorder.hints import Hints
from firsthand.recorder.limits import Limits
from firsthand.recorder.model import Model
from firsthand.recorder.network import Network
from firsthand.recorder.out_of_reach import OutOfReach
from firsthand.recorder.pause import Pause
from firsthand.recorder.policy import Policy
from firsthand.recorder.secrets import Secrets
from firsthand.recorder.settings import SettingsChanges

PARTS = (
    Policy,
    Explanations,
    Confinement,
    AgentState,
    Limits,
    SettingsChanges,
    Files,
    Model,
    Network,
    Hints,
    OutOfReach,
    Secrets,
    Alerts,
    Pause,
    Control,
)
