frames: 200000
