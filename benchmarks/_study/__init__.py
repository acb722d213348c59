"""The labyrinth study: boards, plants, contenders, trials and their tuning."""
