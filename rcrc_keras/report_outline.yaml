# The report's order, headings and captions. `shows` lists the tables (.md) and figures that it prints.
# `topic` is the opening line that an experiment's claims count towards, where they name none themselves.
paper:
  title: RCRC on CarRacing
  shows:
    summary.md: >-
      Test scores on unmodified Gymnasium CarRacing-v3. The paper's are quoted, and are on v0.
    figure_4.png: >-
      The paper's Figure 4. Each line is a running mean of the best candidate's training score, and its band
      is that score's range over the same generations.
      Where runs were timed, a second panel has CPU hours, which count a world model's pretraining.
    search_course.png: >-
      Left, the readout that would be tested, on validation tracks. Middle, the average candidate. Right,
      the step size.
    spread.png: Every test episode of each agent. The bar is the mean.
    world_model.png: >-
      The world model on a validation track: what it sees, what its VAE makes of that, and what its MDN-RNN
      expected one frame earlier.
    world_model.md: The same check in numbers, against the simplest guesses.
    worst_laps.png: The worst test laps. The dot is the start, and the cars drive anticlockwise.
open_choices:
  title: What the RCRC paper leaves open
  shows:
    choices.png: >-
      Each row changes one choice in a short run. Dots are seeds, in simulator scores on validation tracks.
mnist:
  title: RCRC's fixed layer on MNIST
  topic: RCRC on other tasks
  shows:
    scores.png: Each dot is one random split, with new fixed weights. The band is the paper's figure.
environments:
  title: RCRC's extractor on other environments
  topic: RCRC on other tasks
  shows:
    learning_curves.png: Training with `evolve` on each task, beside a random policy's test score.
helm:
  title: H-ELM in the maze
  topic: H-ELM
  shows:
    figure_2.png: The agent on every cell, without and with noise, and the actions that it learned.
    figure_3.png: The classifier's answers on the test images, against their true classes.
    figure_4.png: The mean predicted value after each sweep of Q-iteration.
    figure_5.png: The variance of the images along their leading principal components.
helm_mnist:
  title: H-ELM on MNIST
  topic: H-ELM
recipes:
  title: Our own recipes on CarRacing
  shows:
    learning_curves.png: Scores in the simulator against frames and minutes. `imitate` has a teacher.
    spread.png: Every test episode on Gymnasium. The bar is the mean.
    worst_laps.png: Each agent's worst test laps. The dot is the start.
    lap.gif: One test lap on Gymnasium.
ablation:
  title: What each ingredient of `evolve` buys
  shows:
    ablation.md: Each row changes one thing, on the model `dense_esn`. These are simulator scores on validation tracks.
suite:
  title: One default on many environments, beside PPO
  shows:
    curves.png: Each task's validation score against training frames. A band spans the seeds.
    race.png: Validation scores against CPU seconds of training, ours beside PPO's.
future_work:
  title: The papers' future work
  shows:
    extractors.png: Several narrow extractors against one of the same total width, at equal frames.
    prediction.png: The error of forecasts of the visual features. At 1, a forecast is no better than their mean.
    maze.png: The return in a maze whose frames drop out or are noisy, with and without a reservoir.
helm_beyond:
  title: Beyond the H-ELM paper
  shows:
    few_features.png: Accuracy with very few features, for our prototype encoder and for PCA.
    noisy_classification.png: Accuracy as the noise grows beyond the paper's variance of 0.1.
    robustness.png: The share of optimal actions in the runs that converged, by noise and by maze size.
tour:
  title: A tour of one agent
  shows:
    scene.png: One moment of a lap, the picture that the agent sees, and its action.
    feature_maps.png: The first channels of each fixed convolution for that picture, and the visual features.
    reservoir.png: The visual features, the reservoir and the actions over the lap.
    fading_memory.png: How fast the reservoir recovers after its state is wiped.
train:
  title: A driver trained from the start
  shows:
    learning_curve.png: Scores in training and on validation tracks.
    spread.png: Every test episode on Gymnasium. The bar is the mean.
    lap.gif: One test episode on Gymnasium.
