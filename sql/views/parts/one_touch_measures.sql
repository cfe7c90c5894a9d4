{{mean(num_interactions)}} AS mean_interactions,
{{mean(is_one_touch)}} AS one_touch_rate
