download: true
trials: 20
rows: 60000
check_rows: 10000
