frames: 10000
tracks: 12
walks: 400
