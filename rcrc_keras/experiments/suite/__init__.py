"""One default on many environments, beside Stable-Baselines3's PPO."""
