frames: 12
