stand_in: true
trials: 2
rows: 200
units: 16
check_rows: 100
