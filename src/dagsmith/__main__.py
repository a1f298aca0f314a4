from dagsmith.cli import main

main(prog_name="dagsmith")
