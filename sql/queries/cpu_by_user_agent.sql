-- Mean CPU by user agent.
SELECT user_agent, {{mean(cpu)}} AS mean_cpu, COUNT(cpu) AS readings
FROM fact_events
GROUP BY user_agent
ORDER BY mean_cpu DESC NULLS LAST, user_agent NULLS LAST
