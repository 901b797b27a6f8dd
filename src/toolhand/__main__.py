from toolhand.cli.main import main

main()
