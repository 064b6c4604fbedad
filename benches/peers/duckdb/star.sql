FROM untimed
