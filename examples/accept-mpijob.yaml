# Accepts 4 nodes of 8 GPUs with Kubeflow's MPI Operator: kubectl apply -f accept-mpijob.yaml
# This example has not run on Kubernetes. The image needs collbench, Open MPI, NCCL, and ssh and
# sshd set up as the operator requires. Add your cluster's RDMA resources and networks.
apiVersion: v1
kind: ConfigMap
metadata:
  name: collbench-criteria
data:
  criteria.txt: |
    backend nccl
    hosts 4
    ranks 32
    gpus 8
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: collbench-accept
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 0 # a retry could turn a FAIL into a pass
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher # its log has the verdict
              image: registry.example.com/collbench:0.1.0
              command: [mpirun, --allow-run-as-root, -np, "32", --bind-to, none]
              args: [collbench, accept, --criteria, /etc/collbench/criteria.txt]
    # Rank 0 runs in the first worker, so that is where files are read and written. To keep
    # --results or --junit, mount a persistent volume here.
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - name: worker
              image: registry.example.com/collbench:0.1.0
              securityContext:
                capabilities:
                  add: [IPC_LOCK]
              resources:
                limits:
                  nvidia.com/gpu: 8
              volumeMounts:
                - {name: criteria, mountPath: /etc/collbench}
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - name: criteria
              configMap: {name: collbench-criteria}
            - name: shm
              emptyDir: {medium: Memory}
