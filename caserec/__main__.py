from caserec.cli import main

main(prog_name="caserec")
