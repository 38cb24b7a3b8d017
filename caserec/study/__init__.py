"""The CaseRec paper's experiments, on the main flow's ingest, training and evaluation."""
