"""Figures quoted from AlDahoul, Htike and Akmeliawati (2017). None of them is measured here."""

PAPER = "H-ELM for goal localization (AlDahoul, Htike and Akmeliawati, 2017)"
IMAGES_PER_CELL = 100
TABLE_1 = {
    (500, 200): 99.97,
    (500, 100): 99.94,
    (500, 50): 99.97,
    (500, 20): 97.63,
    (500, 10): 97.47,
    (500, 7): 96.52,
    (500, 5): 87.91,
    (500, 3): 66.11,
    (200, 3): 69.88,
    (400, 3): 76.52,
    (400, 5): 90.83,
    (400, 7): 95.72,
    (400, 10): 97.02,
    (400, 100): 100.0,
    (400, 200): 100.0,
}
TABLE_2 = {
    "PCA": {50: 100.0, 20: 97.17, 10: 97.08, 5: 93.61, 3: 71.33},
    "H-ELM": {50: 100.0, 20: 98.83, 10: 97.94, 5: 93.63, 3: 76.52},
}
EPISODES = 50
HELM_SECONDS, AUTOENCODER_SECONDS = 5, 71  # Table 3, for one episode
