frames: 1000
