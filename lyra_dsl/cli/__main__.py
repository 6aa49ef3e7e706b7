from lyra_dsl.cli import main

main()
