# Needs the extra `ppo`. The stored results lack bipedal-walker, and the peer on the costlier tasks: to have it all,
# give `control` for its tasks in both lists.
tasks: [cartpole, acrobot, mountain-car, mountain-car-continuous, pendulum, lunar-lander, lunar-lander-continuous,
  hopper, walker, half-cheetah, swimmer, memory, popgym, unseen]
seeds: [0, 1, 2]
peers:
  stable_baselines3: [cartpole, mountain-car, mountain-car-continuous, pendulum, lunar-lander, memory, popgym]
