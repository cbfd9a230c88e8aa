"""What an agent sees of CarRacing, and how it drives."""

from rcrc_keras.envs.spaces.actions import BoxActions
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.envs.spaces.pictures import Picture

SCORE_CORNER = 1 / 8  # of each side. The digits there leak the reward
# The paper's squashing: gas idles at a half, and the brake is off for every negative logit.
CAR_ACTIONS = BoxActions(shape=(3,), low=(-1, 0, 0), high=(1, 1, 1), centre=(0, 0.5, 0), spread=(1, 0.5, 1))
CAR_INTERFACE = Interface(
    pictures=(Picture(shape=(96, 96, 3), high=255, is_whole=True, corner=SCORE_CORNER),), actions=CAR_ACTIONS
)
