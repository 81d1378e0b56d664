# Paste this at https://api.slack.com/apps, under Create New App, From a manifest.
display_information:
  name: streamnb
features:
  bot_user:
    display_name: streamnb
  app_home: # Without these, nobody can write to the app directly.
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot: [chat:write, reactions:read, channels:history, groups:history, im:history, mpim:history]
settings:
  socket_mode_enabled: true
  event_subscriptions:
    # Public channels, private channels, direct chats and group chats.
    bot_events: [message.channels, message.groups, message.im, message.mpim, reaction_added, reaction_removed]
