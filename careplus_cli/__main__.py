from careplus_cli.main import main

main()
