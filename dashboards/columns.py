"""Columns that several tables have."""

from page import link
from tables import Column

# Links read the cluster from this column, so where the label is missing it stays blank.
CLUSTER_NAME = Column("Cluster", "cluster", blank="")
HOST = Column("Host", "instance", link=link("Open the host", "host", cluster="Cluster", instance="Host"))
GPU = Column("GPU", "gpu", width=60, link=link("Open the GPU", "host", cluster="Cluster", instance="Host", gpu="GPU"))
USER = Column("User", "user", link=link("Open the user", "users", user="User"))
COMMAND = Column("Command", "command")
PID = Column("PID", "pid", width=85)
SCHEDULER = Column("Scheduler", "scheduler", width=100)
JOB = Column("Job", "job_id", width=90, link=link("Open the job", "job", job_id="Job"))
ACCOUNT = Column("Account", "account")
NAMESPACE = Column("Namespace", "k8s_namespace")
POD = Column("Pod", "k8s_pod")
