from mappearance.cli.app import main

main()
