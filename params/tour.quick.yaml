frames: 150
