from dexter.cli import main

main()
