from circuit.cli import main

main()
