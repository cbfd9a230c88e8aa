"""The accuracies of the RCRC paper's MNIST experiment."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from rcrc_keras.experiments.rcrc.mnist import QUOTED_MEAN, QUOTED_STD


def accuracies(scores: pd.DataFrame) -> Figure:
    figure = Figure((7.5, 3), layout="constrained")
    axes = figure.subplots()
    band = (QUOTED_MEAN - QUOTED_STD, QUOTED_MEAN + QUOTED_STD)
    axes.axvspan(*band, color="0.88", label=f"Quoted: {QUOTED_MEAN} ± {QUOTED_STD}")
    sns.swarmplot(scores, x="accuracy", y="features", size=4, warn_thresh=1, ax=axes)
    axes.set(
        xlabel=f"Test accuracy of each trial (%), after {scores.rows.iloc[0]:,} training images", ylabel=""
    )
    axes.legend(loc="lower right")
    return figure
