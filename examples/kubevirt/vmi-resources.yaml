# Counts guests under names of their own, so that a quota can cap virtual machines apart from other pods.
apiVersion: podgate.dev/v1alpha1
kind: UsageRule
metadata:
  name: kubevirt-vmi-resources
spec:
  podSelector:
    matchLabels: {kubevirt.io: virt-launcher}
  owner:
    apiVersion: kubevirt.io/v1
    kind: VirtualMachineInstance
    # Change this if KubeVirt is installed in another namespace.
    creators: ["system:serviceaccount:kubevirt:kubevirt-controller"]
  oncePerOwner: true  # A live migration runs two launchers for one guest.
  charge:
    requests.instances/vmi: "1"
    requests.cpu/vmi: |
      cel.bind(cpu, owner.spec.domain.?cpu.orValue({}),
        has(cpu.cores) || has(cpu.sockets) || has(cpu.threads)
          ? dyn(cpu.?cores.orValue(1) * cpu.?sockets.orValue(1) * cpu.?threads.orValue(1))
          : owner.spec.domain.?resources.?requests.?cpu
              .or(owner.spec.domain.?resources.?limits.?cpu)
              .orValue(1))
    requests.memory/vmi: |
      owner.spec.domain.?memory.?guest
        .or(owner.spec.domain.?resources.?requests.?memory)
        .orValue(owner.spec.domain.resources.limits.memory)
