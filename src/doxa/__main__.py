from doxa.cli import main

main()
