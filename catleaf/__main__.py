from catleaf.cli.main import main

main()
