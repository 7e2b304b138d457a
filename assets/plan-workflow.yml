# Posts what a pull request would change. It needs no cluster and no credentials for one.
name: kdrift plan

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  plan:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # Set the repository variable KDRIFT_GIT_URL to where you get kdrift from.
      - run: cargo install --locked --git "$KDRIFT_GIT_URL"
        env:
          KDRIFT_GIT_URL: ${{ vars.KDRIFT_GIT_URL }}
      - run: kdrift plan . --base "origin/$GITHUB_BASE_REF" -o markdown > "$RUNNER_TEMP/plan.md"
      - if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/plan.md"
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
