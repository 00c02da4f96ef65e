// The Chinese for everything around the conversation.

/** @type {Dictionary<string>} */
export default {};
