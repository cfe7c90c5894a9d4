$1 BETWEEN {{first_day}} AND {{last_day}}
