trials: 2
rows: 3000
check_rows: 300
