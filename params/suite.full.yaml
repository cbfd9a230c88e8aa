# Needs the extra `ppo`.
tasks: [control, memory, popgym, unseen]
seeds: [0, 1, 2]
peers:
  stable_baselines3: [control, memory, popgym]
longest: {acrobot: 300, lunar-lander: 400, lunar-lander-continuous: 400, swimmer: 400, cartpole-no-velocities: 100,
  pendulum-no-velocity: 100, hopper: 600, walker: 500, half-cheetah: 600, bipedal-walker: 450}
