from learnsynth.cli.main import main

main()
