"""What is done with a registered model between runs: refresh, recommend, status, rollback and expiry."""
