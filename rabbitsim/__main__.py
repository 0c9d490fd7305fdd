from rabbitsim.cli import main

main()
