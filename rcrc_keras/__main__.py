from rcrc_keras.cli import main

main()
