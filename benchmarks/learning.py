"""Q-learning on Figure 1's grid, beside simple_rl and a JAX scan.

Every side takes the same number of steps with simple_rl's defaults: γ = 0.99, α = ε = 0.1, ties broken at random,
and an episode that restarts at the goal or after 1,000 steps. Each returns the start's value and the goals reached.
"""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import Entrant, Job

from mdpcheck.models.agents import QLearning, Training, grid
from mdpcheck.models.compiled import cores

SIZE, GAMMA, ALPHA, EPSILON, CUT_OFF = 10, 0.99, 0.1, 0.1, 1000
STEPS = 300_000
OPTIMUM = GAMMA ** (2 * SIZE - 3)


def learnt_alike(ours, theirs):
    """The runs draw other random numbers, so they agree loosely. A greedy path may keep a detour of two steps."""
    (our_value, our_goals), (their_value, their_goals) = ours, theirs
    return np.allclose([our_value, their_value], OPTIMUM, rtol=0.05) and np.isclose(our_goals, their_goals, rtol=0.15)


def mdpcheck_entrant(runs):
    mdp, agent = grid(SIZE, GAMMA), QLearning(alpha=ALPHA, epsilon=EPSILON)

    def run():
        training = Training(agent, mdp, steps=CUT_OFF, runs=runs)
        goals = training.run_steps(STEPS)
        return training.memory.q[:, 0].max(-1).mean(), goals.mean()

    return Entrant(run, runs * STEPS)


def simple_rl_entrant():
    """A bare loop over its agent and task, without the logging of its experiment runner."""
    from simple_rl.agents import QLearningAgent
    from simple_rl.tasks import GridWorldMDP

    def run():
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002 (simple_rl draws from the global generator)
        task = GridWorldMDP(SIZE, SIZE, goal_locs=[(SIZE, SIZE)], gamma=GAMMA)
        agent = QLearningAgent(task.get_actions(), alpha=ALPHA, gamma=GAMMA, epsilon=EPSILON)
        left, goals = STEPS, 0
        while left:
            state, reward = task.get_init_state(), 0
            for _ in range(min(CUT_OFF, left)):
                reward, state = task.execute_agent_action(agent.act(state, reward))
                left, goals = left - 1, goals + reward
                if state.is_terminal():
                    break
            agent.update(agent.prev_state, agent.prev_action, reward, state)
            task.reset()
            agent.end_of_episode()
        return agent.get_max_q_value(task.get_init_state()), goals

    return Entrant(run, STEPS)


def jax_entrants(runs):
    """The grid is a look-up table, and the random numbers are drawn before the scan, as part of the job."""
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp = jax.numpy
    successors = jnp.asarray(grid(SIZE, GAMMA).outcomes.successor.reshape(-1, 4), jnp.int32)
    goal = len(successors)  # Its row of Q stays 0.

    def step(carry, u):
        q, s, t, goals = carry
        best = q[s] == q[s].max()
        below = jnp.cumsum(EPSILON / 4 + (1 - EPSILON) * best / best.sum())
        a = (below[:3] <= u).sum()
        successor = successors[s, a]
        ends = successor == goal
        q = q.at[s, a].add(ALPHA * (ends + GAMMA * q[successor].max() - q[s, a]))
        over = ends | (t + 1 == CUT_OFF)
        return (q, jnp.where(over, 0, successor), jnp.where(over, 0, t + 1), goals + ends), None

    def one(key):
        start = jnp.zeros((goal + 1, 4)), jnp.int32(0), 0, 0.0
        (q, _, _, goals), _ = jax.lax.scan(step, start, jax.random.uniform(key, (STEPS,)))
        return q[0].max(), goals

    keys = jax.random.split(jax.random.key(0), runs)

    def entrant(function, together):
        """Calls of `together` runs each, shared between the cores."""
        compiled, parts = jax.jit(function), list(keys.reshape(-1, together))

        def run():
            with ThreadPoolExecutor(cores()) as pool:
                return np.hstack(list(pool.map(lambda part: np.asarray(compiled(part)), parts))).mean(1)

        return Entrant(run, runs * STEPS)

    return {
        "JAX, map": entrant(lambda part: jax.lax.map(one, part), runs),
        "JAX, vmap": entrant(jax.vmap(one), runs),
    } | ({"JAX, a thread a core": entrant(jax.vmap(one), 1)} if runs > 1 else {})


def jobs():
    name = "Q-learning on Figure 1's grid"
    yield Job(f"{name}, one run", "step", mdpcheck_entrant(1), {"simple_rl": simple_rl_entrant()}, 200, learnt_alike)
    for runs, words in (1, "one run"), (10, "10 runs"):
        yield Job(f"{name}, {words}", "step", mdpcheck_entrant(runs), jax_entrants(runs), 3, learnt_alike)
