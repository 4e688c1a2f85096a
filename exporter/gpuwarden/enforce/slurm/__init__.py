"""The jobs of a Slurm cluster, judged from Prometheus."""
