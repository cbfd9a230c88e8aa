"""The public names, for editors and type checkers, and for __init__.py to load."""

from .agents.acting import SB3Policy as SB3Policy
from .agents.agent import Agent as Agent
from .agents.agent import load_agent as load_agent
from .agents.exporting import export as export
from .agents.recording import record as record
from .config import Config as Config
from .envs.car_racing.vector_env import CarRacingVectorEnv as CarRacingVectorEnv
from .envs.factories import register_factory as register_factory
from .envs.maze.goal_maze import GoalMaze as GoalMaze
from .envs.maze.layout import random_layout as random_layout
from .errors import InputError as InputError
from .evaluation import evaluate as evaluate
from .models.convolution.spectral_conv import SpectralConv2D as SpectralConv2D
from .models.extractors.random_network.esn import ESNCell as ESNCell
from .models.extractors.random_network.keras_layers import build_visual_model as build_visual_model
from .models.helm.estimators import ELMClassifier as ELMClassifier
from .models.helm.estimators import ELMRegressor as ELMRegressor
from .models.helm.estimators import HELMClassifier as HELMClassifier
from .models.helm.estimators import HELMEncoder as HELMEncoder
from .models.helm.estimators import HELMRegressor as HELMRegressor
from .models.helm.estimators import PrototypeEncoder as PrototypeEncoder
from .sweeps import sweep as sweep
from .training.curves import plot as plot
from .training.imitation.demonstrations import fit_readout as fit_readout
from .training.loop import train as train
from .training.q_learning.fitted_q import ConvergenceError as ConvergenceError
from .training.q_learning.fitted_q import DivergenceError as DivergenceError
from .training.q_learning.learner import learn_maze as learn_maze
from .training.runs import Run as Run
from .workers import open_workers as open_workers

__version__: str
