"""The room that is kept among preemptors, against the plain sum over `KeptRoom.binds`."""

from random import Random

from podgate.controller.quota.kept import Contender, KeptRoom, Stage
from podgate.controller.quota.preemptors import PreemptorsRoom


def test_it_answers_as_the_plain_sum_does():
    random, room, held = Random(1), PreemptorsRoom(), {}
    for _ in range(500):
        holder = Contender("a", kept_number=random.randrange(12), stage=random.choice(list(Stage)))
        if previous := held.pop(holder.kept_number, None):
            room.count(*previous, -1)
        if random.random() < 0.7:
            held[holder.kept_number] = holder, {key: random.randrange(3) for key in random.choice(["x", "xy"])}
            room.count(*held[holder.kept_number], 1)
        for resource in "xy":
            binding = (amounts for other, amounts in held.values() if KeptRoom("", other, {}, 0).binds(holder))
            assert room.kept_from(holder, resource) == sum(each.get(resource, 0) for each in binding)
