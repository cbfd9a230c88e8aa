# The tasks of the `suite` notebook and of `rcrc bench ppo`.
#   quoted  PPO's score, or RecurrentPPO's in the group `memory`, as the RL Baselines3 Zoo reports it
#   budget  ends our run of a costly task early; the history up to there is the default run's
#   ours    our settings beside PPO's CNN policy, where PPO plays the same validation episodes
#   peer    the Zoo's tuned settings (rl-zoo3 2.9.2). `falling` names those that go linearly to 0
cartpole:
  group: control
  env: CartPole-v1
  quoted: 500
  peer: {envs: 8, frames: 1e5, n_steps: 32, batch_size: 256, n_epochs: 20, gamma: 0.98, gae_lambda: 0.8,
    learning_rate: 1e-3, clip_range: 0.2, falling: [learning_rate, clip_range]}
acrobot:
  group: control
  env: Acrobot-v1
  quoted: -73.5
  peer: {envs: 16, frames: 1e6, normalize: true, n_steps: 256, n_epochs: 4, gae_lambda: 0.94}
mountain-car:
  group: control
  env: MountainCar-v0
  quoted: -110.4
  peer: {envs: 16, frames: 1e6, normalize: true, n_steps: 16, n_epochs: 4, gae_lambda: 0.98}
mountain-car-continuous:
  group: control
  env: MountainCarContinuous-v0
  quoted: 88.3
  peer: {frames: 2e4, normalize: true, n_steps: 8, batch_size: 256, gamma: 0.9999, gae_lambda: 0.9,
    learning_rate: 7.77e-5, clip_range: 0.1, ent_coef: 0.00429, vf_coef: 0.19, max_grad_norm: 5, use_sde: true,
    network: {log_std_init: -3.29, ortho_init: false}}
pendulum:
  group: control
  env: Pendulum-v1
  quoted: -172.2
  peer: {envs: 4, frames: 1e5, n_steps: 1024, gamma: 0.9, learning_rate: 1e-3, use_sde: true, sde_sample_freq: 4}
lunar-lander:
  group: control
  env: LunarLander-v3
  quoted: 242.1
  peer: {envs: 16, frames: 1e6, n_steps: 1024, n_epochs: 4, gamma: 0.999, gae_lambda: 0.98, ent_coef: 0.01}
lunar-lander-continuous:
  group: control
  env: LunarLanderContinuous-v3
  quoted: 270.9
  peer: {envs: 16, frames: 1e6, n_steps: 1024, n_epochs: 4, gamma: 0.999, gae_lambda: 0.98, ent_coef: 0.01}
bipedal-walker:
  group: control
  env: BipedalWalker-v3
  quoted: 287.9
  budget: {target_score: 295, max_frames: 2e6}
  peer: {envs: 32, frames: 5e6, normalize: true, gamma: 0.999, clip_range: 0.18}
hopper:
  group: control
  env: Hopper-v5
  quoted: 2410
  budget: {target_score: 2600, max_frames: 1e6}
  peer: {frames: 1e6, normalize: true, n_steps: 512, batch_size: 32, n_epochs: 5, gamma: 0.999, gae_lambda: 0.99,
    learning_rate: 9.80828e-5, ent_coef: 0.00229519, vf_coef: 0.835671, max_grad_norm: 0.7,
    network: {log_std_init: -2, ortho_init: false, activation: ReLU, net_arch: [256, 256]}}
walker:
  group: control
  env: Walker2d-v5
  quoted: 3479
  budget: {target_score: 3700, max_frames: 1e6}
  peer: {frames: 1e6, normalize: true, n_steps: 512, batch_size: 32, n_epochs: 20, learning_rate: 5.05041e-5,
    clip_range: 0.1, ent_coef: 0.000585045, vf_coef: 0.871923, max_grad_norm: 1}
half-cheetah:
  group: control
  env: HalfCheetah-v5
  quoted: 5819
  budget: {target_score: 5900, max_frames: 2e6}
  peer: {frames: 1e6, normalize: true, n_steps: 512, n_epochs: 20, gamma: 0.98, gae_lambda: 0.92,
    learning_rate: 2.0633e-5, clip_range: 0.1, ent_coef: 0.000401762, vf_coef: 0.58096, max_grad_norm: 0.8,
    network: {log_std_init: -2, ortho_init: false, activation: ReLU, net_arch: [256, 256]}}
swimmer:
  group: control
  env: Swimmer-v5
  quoted: 281.6
  budget: {target_score: 290, max_frames: 5e5}
  peer: {envs: 4, frames: 1e6, normalize: true, n_steps: 1024, batch_size: 256, gamma: 0.9999, gae_lambda: 0.98,
    learning_rate: 6e-4}

cartpole-no-velocities:
  group: memory
  env: factory/cartpole_without_velocities
  quoted: 500
  peer: {envs: 8, frames: 1e5, normalize: true, n_steps: 32, batch_size: 256, n_epochs: 20, gamma: 0.98,
    gae_lambda: 0.8, learning_rate: 1e-3, clip_range: 0.2, falling: [learning_rate, clip_range],
    network: {ortho_init: false, activation: ReLU, net_arch: [64], lstm_hidden_size: 64}}
pendulum-no-velocity:
  group: memory
  env: factory/pendulum_without_velocity
  quoted: -218
  peer: {envs: 4, frames: 1e5, normalize: true, n_steps: 1024, gamma: 0.9, learning_rate: 1e-3, use_sde: true,
    sde_sample_freq: 4, network: {ortho_init: false, activation: ReLU, net_arch: [64], lstm_hidden_size: 64}}

# The Zoo has no settings for POPGym, so RecurrentPPO takes those of cartpole-no-velocities.
repeat-previous: {group: popgym, env: "popgym:popgym-RepeatPreviousEasy-v0"}
repeat-first: {group: popgym, env: "popgym:popgym-RepeatFirstEasy-v0"}
count-recall: {group: popgym, env: "popgym:popgym-CountRecallEasy-v0"}
higher-lower: {group: popgym, env: "popgym:popgym-HigherLowerEasy-v0"}
noisy-cartpole: {group: popgym, env: "popgym:popgym-NoisyPositionOnlyCartPoleEasy-v0"}
autoencode: {group: popgym, env: "popgym:popgym-AutoencodeEasy-v0"}

# These played no part in choosing the defaults.
double-pendulum: {group: unseen, env: InvertedDoublePendulum-v5, budget: {target_score: 9300, max_frames: 5e5}}
reacher: {group: unseen, env: Reacher-v5, budget: {max_frames: 5e5}}
ant: {group: unseen, env: Ant-v5, budget: {max_frames: 3e5}}
taxi: {group: unseen, env: Taxi-v4, budget: {max_frames: 5e5}}
pendulum-in-thousands: {group: unseen, env: factory/inverted_pendulum_in_thousands, budget: {target_score: 1000}}

# PPO's CNN policy. `pictures` gives the side of its grey pictures, how many it stacks, and how long it holds an action.
# The Zoo has no settings for Doom, so take-cover has those for Atari, with scaled rewards in place of clipped ones.
take-cover:
  group: pictures
  env: VizdoomTakeCover-v1
  ours: {validation_episodes: 32}
  peer: {envs: 8, frames: 1e7, pictures: [84, 4, 1], normalize: rewards, n_steps: 128, batch_size: 256, n_epochs: 4,
    learning_rate: 2.5e-4, clip_range: 0.1, falling: [learning_rate, clip_range], ent_coef: 0.01}
pong:
  group: pictures
  env: ALE/Pong-v5
  ours: {validation_episodes: 4}
  peer: {envs: 8, frames: 1e7, pictures: [84, 4, 1], n_steps: 128, batch_size: 256, n_epochs: 4,
    learning_rate: 2.5e-4, clip_range: 0.1, falling: [learning_rate, clip_range], ent_coef: 0.01}
car-racing:
  group: pictures
  env: CarRacing-v3
  # Any option that our simulator lacks keeps training on Gymnasium, where frames are too dear for large generations.
  ours: {env_kwargs: {verbose: false}, episodes: 2, validation_episodes: 4}
  peer: {envs: 8, frames: 4e6, pictures: [64, 2, 2], normalize: rewards, n_steps: 512, batch_size: 128,
    learning_rate: 1e-4, falling: [learning_rate], use_sde: true, sde_sample_freq: 4,
    network: {log_std_init: -2, ortho_init: false, activation: GELU, net_arch: [256]}}
